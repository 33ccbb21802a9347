"""What training prints last, and whether it counts as a success."""

import shlex
import sys
from pathlib import Path

from sigmoidlab.cli.display import command_line, print_scores, print_table, resume_command, short
from sigmoidlab.runs.folder import SETTLED, Results, Run
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.sweep.leaderboard import rank, readable, retraining_overrides, show_mean

_ROWS_SHOWN = 20
_PROBLEMS_SHOWN = 5


def summarise(trained: Run | Sweep) -> None:
    if isinstance(trained, Run):
        _summarise_run(trained)
    else:
        _summarise_sweep(trained)


def _summarise_run(run: Run) -> None:
    results = run.results
    if scores := {part: results[part] for part in ("val", "test") if results.get(part)}:
        print_scores(f"epoch {results['best_epoch']} of {results['epochs']}", scores)
    _print_facts(results, results["seconds"]["fit"], run.folder)
    if results["status"] != "finished":
        sys.exit(f"Error: {results['problem']}")
    if "problem" in results:
        print(f"Warning: {results['problem']}", file=sys.stderr)


def _summarise_sweep(sweep: Sweep) -> None:
    rows, index = rank(sweep), sweep.index
    print_table(*readable(rows[:_ROWS_SHOWN]))
    trials = {name: results for row in rows for name, results in row.trials.items()}
    winner = index["winner"]
    more = f" ({len(rows) - _ROWS_SHOWN:,} more rows)" if len(rows) > _ROWS_SHOWN else ""
    print(f"Leaderboard:  {short(sweep.leaderboard_file)}{more}")
    _print_facts(trials.get(winner, {}), index["seconds"]["fit"], sweep.folder)
    if winner:
        metric = rows[0].monitor
        test = f", test {metric} {show_mean(rows[0], metric, 'test')}" if "test" in trials[winner] else ""
        print(f"Winner:       trial {rows[0].name}{test}. Retrain it with:")
        print(f"  {command_line(retraining_overrides(sweep, winner))}", flush=True)
        if problem := trials[winner].get("problem"):
            print(f"Warning: {problem}", file=sys.stderr)

    failed = [n for n, results in trials.items() if results.get("status") not in SETTLED]
    for name in failed[:_PROBLEMS_SHOWN]:
        print(
            f"Trial {name}: {trials[name].get('problem', 'Another process is training it.')}", file=sys.stderr
        )
    if failed:
        retry = resume_command(sweep.folder)
        sys.exit(f"Error: {len(failed):,} of {len(trials):,} trials failed. Try them again with:\n  {retry}")
    if not winner:
        sys.exit("Error: no trial finished. Lower optimizer.lr.")


def _print_facts(results: Results, seconds: float, folder: Path) -> None:
    if results.get("data", {}).get("name") == "mnist_5k":
        print("Data:         the 5,000-digit sample, not full MNIST; scored on its own 500 held-out digits")
    print(f"Trained in:   {seconds:.1f} s")
    print(f"Folder:       {short(folder)}")
    print(f"TensorBoard:  {shlex.join(['tensorboard', '--logdir', short(folder)])}", flush=True)
