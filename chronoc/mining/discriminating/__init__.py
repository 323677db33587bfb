"""`mine --label`: chronicles that tell classes of sequences apart.

A *case* is a labelled sequence. The *evidence* of a pattern is how unlikely its association with a class
is by chance, in nats. Its *margin* is that evidence less a penalty for the size of the search.

Start reading at `discovery`.
"""
