"""The guided module: a pipeline that is run in the worker, and joined to the other modules."""
