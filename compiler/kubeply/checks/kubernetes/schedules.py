"""When a CronJob runs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from kubeply.checks.registry import check_value
from kubeply.checks.requirements import NOT_NEGATIVE, check_fields, quoted
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean, nearest, suggest
from kubeply.core.nodes import Node
from kubeply.kube.target import Target

INVALID_SCHEDULE = Code(
    "invalid-schedule",
    trigger="A CronJob's `schedule` or `timeZone` cannot be read, or (a warning) names a day that never comes.",
    effect="The API server would refuse the CronJob, or it would never run.",
    fix="Write five fields, as in `0 3 * * 1-5`, and a zone such as `Europe/Paris` under `timeZone`.",
)


class _Field(Struct, frozen=True):
    name: str
    least: int
    most: int
    words: str = ""  # names for the numbers from `least` on


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    _Field("day of the week", 0, 6, "sun mon tue wed thu fri sat"),
)
_SHORTHANDS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_DAYS_IN_MONTH = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_ZONE = (
    r"(?:Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Brazil|Canada|Chile|Etc|Europe|Indian|Mexico|"
    r"Pacific|US)(?:/[-+\w]{1,20}){1,2}|(?!Local$)[A-Z][-A-Za-z]{1,14}|GMT[-+]?0|[A-Z]ST[5-8][A-Z]DT"
)

check_fields(
    "CronJobSpec",
    startingDeadlineSeconds=NOT_NEGATIVE,
    successfulJobsHistoryLimit=NOT_NEGATIVE,
    failedJobsHistoryLimit=NOT_NEGATIVE,
)


@check_value("CronJobSpec")
def schedule_can_be_read(spec: Node, target: Target) -> Iterator[Finding]:
    schedule, zone = spec["schedule"], spec["timeZone"]
    if type(zone.value) is str:
        yield from _time_zone(zone)
    if type(schedule.value) is not str:
        return
    text = schedule.text
    if text.startswith(("TZ=", "CRON_TZ=")):
        if zone.is_set or target.kubernetes >= (1, 29):
            yield INVALID_SCHEDULE.error(schedule, "a schedule cannot hold a time zone", help="move it to `timeZone`")
        text = text.partition(" ")[2].strip()
    if not text.startswith("@"):
        yield from _five_fields(schedule, text.split())
    elif text not in _SHORTHANDS and not re.fullmatch(r"@every [-+]?(?:0|(?:[0-9.]+(?:[nuµm]?s|m|h))+)", text):
        help = did_you_mean(text, _SHORTHANDS, or_list="use five fields, or one of")
        yield INVALID_SCHEDULE.error(schedule, f"{quoted(text)} is not a schedule", help=help)


def _five_fields(schedule: Node, parts: list[str]) -> Iterator[Finding]:
    if len(parts) != len(_FIELDS):
        help = "write the minute, hour, day of the month, month and day of the week, as in `0 3 * * *`"
        yield INVALID_SCHEDULE.error(schedule, f"a schedule has 5 fields, and this has {len(parts)}", help=help)
        return
    chosen = [_numbers(part, field) for part, field in zip(parts, _FIELDS, strict=True)]
    for part, field, numbers in zip(parts, _FIELDS, chosen, strict=True):
        if numbers is None:
            help = f"use numbers from {field.least} to {field.most}, `*`, ranges, lists and `/STEP`"
            yield INVALID_SCHEDULE.error(schedule, f"{quoted(part)} is not a {field.name}", help=help)
    days, months = chosen[2], chosen[3]
    if days and months and parts[4] in ("*", "?") and min(days) > max(_DAYS_IN_MONTH[month - 1] for month in months):
        help = "to keep a CronJob from running, set `suspend: true`"
        yield INVALID_SCHEDULE.warning(schedule, "this day never comes", help=help)


def _numbers(text: str, field: _Field) -> set[int] | None:
    words = {word: str(number) for number, word in enumerate(field.words.split(), field.least)}
    numbers: set[int] = set()
    for part in filter(None, text.lower().split(",")):
        part = re.sub("[a-z]+", lambda word: words.get(word[0], word[0]), part)
        match = re.fullmatch(r"(?:[*?]|([0-9]{1,9})(?:-([0-9]{1,9}))?)(?:/([0-9]{1,9}))?", part)
        if not match:
            return None
        low, step = int(match[1] or field.least), int(match[3] or 1)
        high = int(match[2] or (low if match[1] and not match[3] else field.most))
        if not field.least <= low <= high <= field.most or not step:
            return None
        numbers.update(range(low, high + 1, step))
    return numbers


def _time_zone(zone: Node) -> Iterator[Finding]:
    import zoneinfo

    def is_known(name: str) -> bool:
        try:
            zoneinfo.ZoneInfo(name)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            return False
        return True

    is_well_formed = re.fullmatch(_ZONE, zone.text)
    # Some machines have no list of zones, and some have one without the old names.
    if is_well_formed and (is_known(zone.text) or not is_known("Europe/Paris")):
        return
    guess = nearest(zone.text, zoneinfo.available_timezones() - {"localtime"})
    help = suggest(guess) if guess else "write a zone such as `Europe/Paris` or `Etc/UTC`"
    report = INVALID_SCHEDULE.warning if is_well_formed and not is_known("US/Pacific") else INVALID_SCHEDULE.error
    yield report(zone, f"{describe(zone)} is not a known time zone", help=help)
