/**
 * Makes Spring's cache annotations right across instances. Applications use it through properties and Spring's own
 * interfaces, and may inject {@link io.evenkeel.Evenkeel}.
 */
@NullMarked
package io.evenkeel.spring;

import org.jspecify.annotations.NullMarked;
