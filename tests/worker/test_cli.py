import gzip
import json
import os
import re

import pytest
from click.testing import CliRunner
from sklearn import metrics

from schemas.errors import PrequentError
from tests.program import fails, succeeds
from tests.tables import drifting_rows, read_csv, write_csv
from worker.cli import prequent as program
from worker.cli import process

ROWS = drifting_rows(3000)


@pytest.fixture
def backtest(tmp_path, monkeypatch):
    """Runs it in this process, on `linear`. Returns the first model's report and the lines of --predictions."""
    monkeypatch.setattr(process, "start", lambda **_: None)
    monkeypatch.setattr("worker.engine.choice.DEFAULT_LEARNER", "linear")

    def run(rows, *options):
        file = write_csv(tmp_path / "rows.csv", rows) if isinstance(rows, list) else rows
        arguments = ["backtest", file, *options, "--json", "--predictions", tmp_path / "out.csv"]
        result = CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)["models"][0], read_csv(tmp_path / "out.csv")

    return run


def scores(lines):
    return [line["score"] for line in lines]


@pytest.mark.parametrize("delay", [0, 1, 250])
def test_a_label_is_learned_just_after_the_row_that_its_delay_names(backtest, delay):
    _, lines = backtest(ROWS, "--delay", delay)
    assert [line["prediction"] != "" for line in lines] == [at > delay for at in range(len(ROWS))]
    _, flipped = backtest(
        [*ROWS[:1000], ROWS[1000] | {"label": 1 - ROWS[1000]["label"]}, *ROWS[1001:]], "--delay", delay
    )
    assert [a == b for a, b in zip(scores(lines), scores(flipped), strict=True)].index(False) == 1001 + delay


def test_the_report_is_what_the_predictions_file_gives(backtest):
    report, lines = backtest(ROWS, "--delay", 10, "--partitions", 3)
    assert [line["id"] for line in lines] == [str(at) for at in range(len(ROWS))]
    scored = [line for line in lines if line["prediction"]]
    labels = [int(line["label"]) for line in scored]
    assert report["total"]["accuracy"] == metrics.accuracy_score(labels, [int(line["prediction"]) for line in scored])
    assert report["total"]["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(labels, list(map(float, scores(scored)))), abs=0.002
    )


def test_block_size_changes_nothing(backtest, monkeypatch):
    expected = backtest(ROWS, "--delay", 100, "--partitions", 2)
    monkeypatch.setattr("worker.replay.backtest.BLOCK_ROWS", 37)
    assert backtest(ROWS, "--delay", 100, "--partitions", 2) == expected


def test_every_way_of_giving_the_same_delay_agrees(backtest):
    expected = scores(backtest(ROWS, "--delay", 60)[1])
    timed = [row | {"at": 1_700_000_000 + at, "known": 1_700_000_060 + at} for at, row in enumerate(ROWS)]
    assert scores(backtest(timed, "--time", "at", "--label-time", "known")[1]) == expected
    assert scores(backtest(timed, "--time", "at", "--delay", "1m", "--ignore", "known")[1]) == expected
    assert scores(backtest(timed[::-1], "--time", "at", "--delay", "1m", "--ignore", "known")[1]) == expected
    tied = [row | {"at": at // 50} for at, row in enumerate(ROWS)]
    assert scores(backtest(tied, "--time", "at", "--delay", 60)[1]) == expected


def test_json_lines_give_what_csv_gives(backtest, tmp_path):
    (file := tmp_path / "rows.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, ROWS)).encode()))
    assert backtest(file) == backtest(ROWS)


def test_a_shuffle_is_seeded_and_keeps_each_row_whole(backtest):
    first, again, other = (backtest(ROWS, "--shuffle", seed)[1] for seed in (1, 1, 2))
    assert first == again != other
    assert {int(line["id"]): int(line["label"]) for line in first} == {at: row["label"] for at, row in enumerate(ROWS)}


def test_an_empty_label_never_arrives(backtest):
    report, lines = backtest([row | {"label": None} if at % 3 == 0 else row for at, row in enumerate(ROWS)])
    assert (len(lines), report["labelled"], report["join"]["unlabelled"], report["pending"]) == (3000, 2000, 1000, 0)


def test_at_the_end_time_outs_fire_and_the_quiet_is_not_silence(backtest, tmp_path):
    (config := tmp_path / "c.toml").write_text("""
        kafka."sasl.password" = "${NOT_SET_ANYWHERE}"
        features = { id = "payment.id", values = ".", format = "json" }
        labels = { id = "payment.id", constant = true }
        join = { timeout = "1h", default_label = false }
    """)
    report, _ = backtest(ROWS, "--config", config)
    positives = sum(row["label"] for row in ROWS)
    assert (report["learned"], report["join"]["matched"], report["join"]["defaulted"]) == (
        3000,
        positives,
        3000 - positives,
    )


def test_a_test_file_is_predicted_by_the_final_model_which_learns_nothing_from_it(backtest, tmp_path):
    train, test = ROWS[:1000], ROWS[1000:1300]
    _, lines = backtest(train, "--test", write_csv(tmp_path / "test.csv", test))
    _, unlabelled = backtest(train + [row | {"label": None} for row in test])
    assert scores(lines) == scores(unlabelled)[1000:]
    options = ["--learner", "linear", "--test", tmp_path / "test.csv", "--json"]
    result = json.loads(succeeds("backtest", write_csv(tmp_path / "rows.csv", train), *options).stdout)
    total = result["test"]["models"][0]["total"]
    assert (total["count"], total["accuracy"]) == (
        300,
        sum(line["label"] == line["prediction"] for line in lines) / 300,
    )


def test_options_choose_and_change_models(backtest, tmp_path):
    (config := tmp_path / "c.toml").write_text('[models.a]\n[models.b]\nlearner = "gaussian_nb"\n')
    bayes = backtest(ROWS, "--learner", "gaussian_nb")
    assert backtest(ROWS, "--config", config, "--model", "b")[1] == bayes[1] != backtest(ROWS, "--config", config)[1]
    assert backtest(ROWS, "--set", "loss=hinge", "--set", "learning_rate=0.1")[1] != backtest(ROWS)[1]
    assert backtest(ROWS, "--set", "metrics.window=7")[0]["rolling"]["count"] == 7


@pytest.mark.parametrize(
    ("labels", "task", "classes"),
    [
        (["ok", "ok", "fraud"], "binary", ["ok", "fraud"]),
        (["yes", "yes", "no"], "binary", ["no", "yes"]),
        ([1, 1, -1], "binary", [-1, 1]),
        (["TRUE", "false"], "binary", [False, True]),
        (["a", "b", "c"], "multiclass", ["a", "b", "c"]),
        ([3, 1, 2], "multiclass", [3, 1, 2]),
        ([0.5, 2, 7], "regression", []),
    ],
)
def test_the_task_is_read_off_the_labels(backtest, labels, task, classes):
    report, _ = backtest([{"x": at, "label": label} for at, label in enumerate(labels * 5)])
    assert (report["task"], [each["label"] for each in report["total"]["classes"]]) == (task, classes)


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        ([{"x": 1, "label": at} for at in range(30)], [], "Say --task regression or --task multiclass"),
        ([{"x": 1, "label": label} for label in "abc"], ["--task", "binary"], "Name one with --positive"),
        ([{"x": 1, "label": None}], [], "has no labels"),
        ([{"x": 1, "label": "word"}] * 200, ["--task", "regression"], "the label is not a number"),
        (ROWS[:9], ["--delay", "5m"], "needs --time"),
        (ROWS[:9], ["--delay", "soon"], "is not a duration"),
        (ROWS[:9], ["--set", "lerning_rate=1"], 'Did you mean "learning_rate"?'),
        (ROWS[:9], ["--set", "learning_rate=-1"], "models.main.learning_rate"),
        (ROWS[:9], ["--model", "other"], 'no model "other"'),
        (ROWS[:9], ["--learner", "gaussian_nb", "--task", "regression"], "binary, multiclass"),
    ],
)
def test_what_cannot_be_run_names_its_cause(backtest, rows, options, words):
    with pytest.raises(PrequentError, match=re.escape(words)):
        backtest(rows, *options)


def test_text_stays_text_in_a_spreadsheet(backtest):
    _, lines = backtest([{"id": f"@{at}", "x": at % 2, "label": ["=1+1", "ok"][at % 2]} for at in range(50)])
    assert (lines[-2]["id"], lines[-2]["label"], lines[-2]["prediction"]) == ("'@48", "'=1+1", "'=1+1")


def test_a_failed_run_leaves_the_input_and_earlier_predictions_alone(tmp_path):
    file, out = write_csv(tmp_path / "rows.csv", [{"x": 1, "label": "word"}] * 200), tmp_path / "out.csv"
    before = file.read_text()
    assert "would overwrite" in fails("backtest", file, "--positive", "word", "--predictions", file)
    out.write_text("earlier")
    fails("backtest", file, "--task", "regression", "--predictions", out)
    assert (file.read_text(), out.read_text(), len(list(tmp_path.iterdir()))) == (before, "earlier", 2)


def test_the_table_shows_users_names_as_text(tmp_path):
    (config := tmp_path / "c.toml").write_text('[models."[/bold]"]\n')
    shown = succeeds("backtest", write_csv(tmp_path / "rows.csv", ROWS), "--config", config).stdout
    assert re.search(r"total +\[/bold\] +last label +majority", shown)
    assert re.search(r"accuracy +0\.[89]\d{3} +0\.\d{4} +0\.\d{4}", shown)


def test_help_loads_no_heavy_library():
    imports = succeeds("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in imports
    assert not re.search("numpy|numba|confluent_kafka|pyarrow", imports)


def test_the_demo_ends_by_itself_and_shows_its_baselines():
    shown = succeeds("demo", "--duration", 3, "--rate", 500, "--delay", 100).stdout
    assert shown.startswith("Generated card payments")
    assert re.search(
        r"predicted, [1-9][\d,]* labelled.*: rolling accuracy 0\.9\d+ \(last label 0\.9\d+, majority 0\.9", shown
    )


def test_the_demo_plays_a_file_to_its_end_as_the_backtest_does(backtest, tmp_path):
    report, _ = backtest(ROWS, "--delay", 100, "--partitions", 4, "--learner", "auto")
    shown = succeeds("demo", "--data", tmp_path / "rows.csv", "--delay", 100).stdout
    assert "3,000 predicted, 3,000 labelled, 0 waiting" in shown
    assert float(re.findall(r"rolling accuracy ([\d.]+)", shown)[-1]) == pytest.approx(
        report["total"]["accuracy"], abs=0.02
    )


def test_several_models_are_compared_in_one_table(tmp_path):
    (config := tmp_path / "c.toml").write_text('[models.line]\n[models.bayes]\nlearner = "gaussian_nb"\n')
    train, test = write_csv(tmp_path / "rows.csv", ROWS[:1000]), write_csv(tmp_path / "test.csv", ROWS[1000:1300])
    arguments = ("backtest", train, "--test", test, "--config", config)
    shown, result = succeeds(*arguments).stdout, json.loads(succeeds(*arguments, "--json").stdout)
    for online, tested in zip(result["models"], result["test"]["models"], strict=True):
        figures = [f"{each['total'][name]:.4f}" for each in (online, tested) for name in ("accuracy", "log_loss")]
        assert re.search(" +".join([online["model"], *figures, r"[\d.]+ \w+", r"[1-9][\d,]+"]), shown)
        assert 0 < result["model_seconds"][online["model"]] < result["seconds"]
    assert re.search(r"majority +0\.\d{4} +- +0\.\d{4} +- +- +-", shown)


def test_a_report_changes_no_result_and_keeps_users_text_as_text(backtest, tmp_path):
    (config := tmp_path / "c.toml").write_text('[models."<script>"]\n')
    rows = [row | {"label": "<b>" if row["label"] else "ok"} for row in ROWS]
    file = write_csv(tmp_path / "<img>.csv", rows)
    options = ("--config", config, "--positive", "<b>", "--delay", 50, "--partitions", 2)
    report, lines = backtest(file, *options, "--report", tmp_path / "out.html")
    assert (report, lines) == backtest(file, *options)
    page = (tmp_path / "out.html").read_text()
    for text in ("script", "img", "b"):
        assert f"&lt;{text}&gt;" in page
        assert f"<{text}>" not in page
    assert f"<td>{report['total']['accuracy']:.4f}</td>" in page
    assert len(re.findall(r'<path class="line \w+" d="M[^"]+L100\.0,', page)) == 6
    assert re.findall(r'(?:src|href)="([^"]*)"', page) == ["data:,"]


@pytest.mark.parametrize("labels", [[0.5], [0.5, 1.5], [0.5] * 40])
def test_a_report_needs_no_scored_rows_and_no_spread(backtest, tmp_path, labels):
    backtest([{"x": 1, "label": label} for label in labels], "--report", tmp_path / "out.html")
    assert f"{len(labels) - 1} scored rows" in (tmp_path / "out.html").read_text()


@pytest.mark.parametrize("name", ["rows.csv", "out.csv", "c.toml"])
def test_a_report_overwrites_no_other_file_of_the_run(backtest, tmp_path, name):
    (config := tmp_path / "c.toml").write_text("[models.main]\n")
    with pytest.raises(PrequentError, match="--report would overwrite"):
        backtest(ROWS[:9], "--config", config, "--report", tmp_path / name)
