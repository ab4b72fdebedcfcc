import re
import subprocess

from playwright.sync_api import expect

from tests.program import COMMAND, PATIENCE_S
from tests.worker.monitor.browser import open_page


def test_the_demo_serves_the_page_at_the_address_that_it_prints():
    command = [*COMMAND, "demo", "--duration", "10m", "--rate", "200", "--delay", "50"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            with open_page(next(line for line in demo.stdout if "http://127.0.0.1:" in line).split()[-1]) as page:
                expect(page.locator("#headline")).to_have_text(re.compile(r"9\d\.\d\d%"))
                expect(page.locator("#status")).to_have_text("4 of 4 partitions reporting")
        finally:
            demo.terminate()
            demo.communicate(timeout=PATIENCE_S)
    assert demo.returncode == 0
