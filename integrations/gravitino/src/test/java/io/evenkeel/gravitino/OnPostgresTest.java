package io.evenkeel.gravitino;

class OnPostgresTest extends RequestCases {
    OnPostgresTest() {
        super("postgres");
    }
}
