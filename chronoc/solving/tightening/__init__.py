"""Tightening: the narrowest bounds that still keep a match in every unit, or in a quorum of them.

A *unit* is a sequence, or one row of a chosen event. A *box* is a set of bounds, one interval for each pair
of events, and a *cover* is a box in which enough units have an occurrence. A *burst* is a unit with too many
occurrences to list.
"""
