/** What the jars for HugeGraph, Phoenix and Gravitino share. It is no API: any release may change it. */
@NullMarked
package io.evenkeel.integration;

import org.jspecify.annotations.NullMarked;
