"""Sends a Spark DataFrame from the pipeline to the module that knows Spark, which nothing else imports."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, cast


def is_spark(data: object) -> bool:
    return type(data).__module__.startswith("pyspark.sql.")


def also_on_spark[Method: Callable[..., Any]](method: Method) -> Method:
    """A method of the pipeline whose `data` may be a Spark DataFrame."""

    @wraps(method)
    def dispatch(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_spark(args[0] if args else kwargs.get("data")):
            return method(self, *args, **kwargs)
        from symtime_hf.integrations.spark import run

        given = inspect.signature(method).bind(self, *args, **kwargs).arguments
        pipe, data, options = given.pop("self"), given.pop("data"), given.pop("options", {})
        return run(pipe, method.__name__, data, given | options)

    return cast(Method, dispatch)
