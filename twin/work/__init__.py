"""Where the work on tiles is done: on this process's threads or on a Dask cluster, with a journal to resume from."""

from twin.work.jobs import job_of
from twin.work.pool import Pool, pool_for, threads

__all__ = ["Pool", "job_of", "pool_for", "threads"]
