from kubeply.core.memory import interned, memoize, trim, trimming
from kubeply.core.workers import in_step, side_by_side


def test_only_recent_results_are_kept_unless_they_are_interned():
    recent, kept = memoize(lambda key: object()), interned(lambda key: object())
    before = recent(0), kept(0)
    assert recent(0) is before[0]
    for key in trimming(range(1, 10_000)):
        recent(key), kept(key)
    assert (recent(0) is before[0], kept(0) is before[1]) == (False, True)


def test_many_results_are_kept_once_they_have_stopped_growing():
    of_node = memoize(lambda key: object())
    before = list(map(of_node, range(5000)))
    for _ in range(3):
        trim()
        assert list(map(of_node, range(5000))) == before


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
