from kubeply.core.memory import interned, shared
from kubeply.core.workers import in_step, side_by_side


def asking(function, keys):
    """A work that asks the same in each of two stages, and returns whether it got the same objects."""
    first = [function(key) for key in keys]
    yield
    return all(function(key) is result for key, result in zip(keys, first, strict=True))


def test_a_full_cache_is_emptied_between_batches_and_never_within_one():
    fresh, small, kept = shared(lambda key: object()), shared(lambda key: object()), interned(lambda key: object())
    before = fresh(0), small(0), kept(0)
    many = range(5000)
    assert all(in_step([asking(function, many) for function in (fresh, kept) * 10]))
    in_step([asking(small, range(3)) for _ in range(20)])
    assert fresh.cache_info().currsize == 0
    assert (fresh(0) is before[0], small(0) is before[1], kept(0) is before[2]) == (False, True, True)


def test_works_inside_works_move_in_step():
    log = []

    def work(name, stages):
        for stage in range(stages):
            log.append(f"{name}{stage}")
            yield
        return name

    nested = [side_by_side([work("a", 1), work("b", 3)]), side_by_side([]), work("c", 2)]
    assert in_step(nested) == [["a", "b"], [], "c"]
    assert log == ["a0", "b0", "c0", "b1", "c1", "b2"]
