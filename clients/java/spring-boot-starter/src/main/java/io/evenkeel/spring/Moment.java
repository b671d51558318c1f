package io.evenkeel.spring;

import io.evenkeel.Load;

/**
 * A time before which nothing of a value had been read. A transaction or a request has one for all of its fills.
 *
 * @param load names no key, so only a reset or a time out of step overtakes it
 * @param drops how many times {@link Contents} had dropped values
 */
record Moment(Load load, long drops) {}
