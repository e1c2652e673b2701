"""One job, from validation to committed outputs: resumable, and run locally or on a cluster.

A task is a function that a `Runner` can execute in any process. It takes `JobInputs` first and a progress
callback last, and its other arguments and its result can be pickled.
"""
