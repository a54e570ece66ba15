from click.testing import CliRunner

from mirsolve.cli import main


def test_an_option_of_another_command_is_sent_there():
    outcome = CliRunner().invoke(main, "fit bags.csv --ridge 1")
    assert outcome.exit_code == 2
    assert "option of: solve, compare, bench, export. The nearest here is --regularisation.\n" in outcome.stderr


def test_a_misspelt_option_keeps_its_suggestion():
    assert "--injective" in CliRunner().invoke(main, "fit bags.csv --injectiv").stderr
