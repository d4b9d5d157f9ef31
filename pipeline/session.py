"""What the command does with its studies: read them, run them, and hand the results on."""

import argparse

from pipeline.display import display, print_error, print_summary
from pipeline.names import folded
from pipeline.running.caller import Caller
from pipeline.running.clusters import ClusterPool, LocalPool
from pipeline.running.evaluation import Request
from pipeline.running.listener import Listener
from pipeline.running.orders import Order, check_device, order
from pipeline.running.outcomes import DELIVERED, INCOMPLETE, REFUSED, StudyOutcome
from pipeline.running.pools import Pool, UnseenCluster
from pipeline.running.studies import run_studies
from pipeline.study.files import PAPERS_STUDIES, Source, open_study
from pipeline.study.overrides import Override, parse_assignment
from pipeline.study.reading import GEODESIC_SECTIONS
from stages.problem.errors import InputError

_PROBLEM_SECTIONS = (*GEODESIC_SECTIONS, "metric", "surface", "parameters", "fit", "slices")


def run_command(options: argparse.Namespace) -> int:
    given = list(dict.fromkeys(options.studies or PAPERS_STUDIES))
    if options.name is not None and len(given) > 1:
        raise InputError("--name", "names the results of one study, so give exactly one")
    check_device(options.device, trains_here=not options.scheduler)
    orders = _read_orders(given, options)
    status = DELIVERED if len(orders) == len(given) else REFUSED
    if not orders:
        return status
    request = Request.of(options.stage, "report", options.force, options.dry_run)
    caller = Caller()
    with display(options.dry_run) as listener:
        pool = _pool(caller, options, listener)
        outcomes = caller.drive(run_studies(list(orders.values()), pool, request, listener))
    pool.close()  # Not after Ctrl-C: it waits for running jobs, and workers die with this process.
    for study, outcome in zip(orders, outcomes):
        print_summary(study, outcome, options.dry_run)
    produced = [outcome for outcome in outcomes if outcome.jobs]
    if produced and not options.dry_run:
        status = max(status, _hand_on(produced, options))
    return max(status, *(outcome.status for outcome in outcomes))


def _read_orders(given: list[str], options: argparse.Namespace) -> dict[str, Order]:
    """By the study as it was given. One that is refused is reported and left out."""
    overrides = [parse_assignment(text) for text in options.set]
    sources: dict[str, Source] = {}
    orders: dict[str, Order] = {}
    for study in given:
        try:
            sources[study] = open_study(study)
        except InputError as error:
            print_error(study, error)
    for study, source in sources.items():
        try:
            changes = tuple(o for o in overrides if _applies(o, source, list(sources.values())))
            out = options.out.expanduser()
            new = order(source, out, options.name, changes, options.device, options.replace)
            for other, earlier in orders.items():
                if folded(earlier.name) == folded(new.name):
                    raise InputError(
                        "--name",
                        f"{other} has the same name: run this one apart, with a name of its own",
                    )
            orders[study] = new
        except InputError as error:
            print_error(study, error)
    return orders


def _applies(change: Override, source: Source, sources: list[Source]) -> bool:
    """Among several studies, a change to a problem's section is meant for those that have it."""

    def has_section(study: Source) -> bool:
        return change.path[0] in map(str.lower, study.table)

    return (
        change.path[0] not in _PROBLEM_SECTIONS
        or has_section(source)
        or not any(map(has_section, sources))
    )


def _pool(caller: Caller, options: argparse.Namespace, listener: Listener) -> Pool:
    if options.dry_run:
        return UnseenCluster(caller) if options.scheduler else Pool(caller)
    return (
        ClusterPool(caller, options.scheduler, listener)
        if options.scheduler
        else LocalPool(caller, options.workers)
    )


def _hand_on(outcomes: list[StudyOutcome], options: argparse.Namespace) -> int:
    if options.export:
        from pipeline.export import export

        try:
            export([outcome.folders for outcome in outcomes], options.export.expanduser())
        except OSError as error:
            print_error("--export", error)
            return INCOMPLETE
        print(f"\nExported to {options.export}")
    if options.open or options.view:
        from pipeline.opening import open_view

        print(open_view(outcomes[0].folders, options.view))
    return DELIVERED
