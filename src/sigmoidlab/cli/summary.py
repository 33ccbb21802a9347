"""What training prints last, and whether it counts as a success."""

import shlex
import sys
from pathlib import Path

from sigmoidlab.cli.display import command_line, print_table, resume_command, short
from sigmoidlab.runs.folder import SETTLED, Results, Run
from sigmoidlab.runs.scores import full_scores, results_table
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.sweep.leaderboard import by_group, rank, readable, retraining_overrides

_ROWS_SHOWN = 20
_PROBLEMS_SHOWN = 5


def summarise(trained: Run | Sweep) -> None:
    if isinstance(trained, Run):
        _summarise_run(trained)
    else:
        _summarise_sweep(trained)


def _summarise_run(run: Run) -> None:
    results = run.results
    if scores := full_scores(results):
        heading = f"epoch {results['best_epoch']} of {results['epochs']}"
        print_table(*results_table(heading, scores, results["data"].get("positive")))
    _print_facts(results, results["seconds"]["fit"], run.folder)
    if results["status"] != "finished":
        sys.exit(f"Error: {results['problem']}")
    if "problem" in results:
        print(f"Warning: {results['problem']}", file=sys.stderr)


def _summarise_sweep(sweep: Sweep) -> None:
    from sigmoidlab.sweep.verdict import Verdict  # it needs SciPy, which --help must not wait for

    rows, index = rank(sweep), sweep.index
    trials = {name: results for row in rows for name, results in row.trials.items()}
    verdicts = [Verdict(sweep, members) for members in by_group(rows)]
    for verdict in verdicts:
        header, body = readable(verdict.rows, verdict.ties)
        print_table(header, body[:_ROWS_SHOWN])
        more = [f"There are {len(body) - _ROWS_SHOWN:,} more rows."] * (len(body) > _ROWS_SHOWN)
        for sentence in more + verdict.sentences():
            print(sentence)
    print(f"Leaderboard:  {short(sweep.leaderboard_file)}")
    _print_facts(next(iter(trials.values())), index["seconds"]["fit"], sweep.folder)
    for verdict in (verdict for verdict in verdicts if verdict.rows[0].finished):
        best, test = verdict.rows[0], verdict.test_score()
        title = "Winner:" if verdict.has_winner else "Best mean:"
        print(f"{title:14}trial {best.name}{test and f', {test}'}. Retrain it with:")
        print(f"  {command_line(retraining_overrides(sweep, best.finished[0]))}", flush=True)
        if problem := trials[best.finished[0]].get("problem"):
            print(f"Warning: {problem}", file=sys.stderr)

    failed = [n for n, results in trials.items() if results.get("status") not in SETTLED]
    for name in failed[:_PROBLEMS_SHOWN]:
        print(
            f"Trial {name}: {trials[name].get('problem', 'Another process is training it.')}", file=sys.stderr
        )
    if failed:
        retry = resume_command(sweep.folder)
        sys.exit(
            f"Error: {len(failed):,} of {len(trials):,} trials failed, so the test set waits. "
            f"Try them again with:\n  {retry}"
        )
    if not sweep.winners:
        sys.exit("Error: no trial finished. Lower optimizer.lr.")


def _print_facts(results: Results, seconds: float, folder: Path) -> None:
    if results.get("data", {}).get("name") == "mnist_5k":
        print("Data:         the 5,000-digit sample, not full MNIST; scored on its own 500 held-out digits")
    print(f"Trained in:   {seconds:.1f} s")
    print(f"Folder:       {short(folder)}")
    print(f"TensorBoard:  {shlex.join(['tensorboard', '--logdir', short(folder)])}", flush=True)
