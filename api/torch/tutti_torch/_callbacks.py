"""A callback's collectives inherit a tag from the operation that ran it, so callbacks may run in any order.

A callback runs on the thread that ends the operation or, if that is over, on the one that adds it. Only `then` itself
sees both cases, so it is wrapped. Futures that do not descend from Tutti's work pass through unchanged.
"""

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist


@dataclass
class Lineage:
    group: int
    tag: int  # moves on with each callback that is added


def pass_tags_on(extension: Any) -> None:
    lineages: weakref.WeakKeyDictionary[Any, Lineage] = weakref.WeakKeyDictionary()
    their_get_future = dist.Work.get_future

    @functools.wraps(their_get_future)
    def get_future(work: Any) -> Any:
        future, lineage = their_get_future(work), extension.lineage(work)
        if lineage:
            lineages[future] = Lineage(*lineage)
        return future

    def adding_with_tag(add: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        @functools.wraps(add)
        def add_with_tag(future: Any, callback: Callable[[Any], Any]) -> Any:
            lineage = lineages.get(future)
            if lineage is None:
                return add(future, callback)
            lineage.tag = extension.mix(lineage.tag)
            # Three series begin here: this callback's collectives, its own future's callbacks, and its sisters.
            group, own, next_in_chain = lineage.group, lineage.tag ^ 1, lineage.tag ^ 2

            def tagged(done: Any) -> Any:
                outer = extension.exchange_tag(group, extension.ThreadTag(own, True))
                try:
                    return callback(done)
                finally:
                    extension.exchange_tag(group, outer)

            child = add(future, tagged)
            if child is not None:
                lineages[child] = Lineage(group, next_in_chain)
            return child

        return add_with_tag

    dist.Work.get_future = get_future
    torch._C.Future.then = adding_with_tag(torch._C.Future.then)
    torch._C.Future.add_done_callback = adding_with_tag(torch._C.Future.add_done_callback)
