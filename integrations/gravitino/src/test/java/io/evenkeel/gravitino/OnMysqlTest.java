package io.evenkeel.gravitino;

import org.junit.jupiter.api.Tag;

@Tag("mysql")
class OnMysqlTest extends RequestCases {
    OnMysqlTest() {
        super("mysql");
    }
}
