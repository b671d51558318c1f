package io.evenkeel.spring;

/** A miss, which a value may later fill unless its key has changed since {@code began}. */
record Fill(Shelf shelf, Object key, String storeKey, Moment began) {}
