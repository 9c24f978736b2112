"""Makes botocore's waiters poll often, in the programs that have this folder on their PYTHONPATH.

`sam delete` sleeps 30 seconds between two looks at a stack, and has no setting for that.
"""

import math

from botocore.waiter import Waiter

DELAY = 0.2
wait = Waiter.wait


def wait_quickly(self, **arguments):
    config = arguments.pop("WaiterConfig", {})
    attempts = config.get("MaxAttempts", self.config.max_attempts)
    seconds = attempts * config.get("Delay", self.config.delay)
    quick = {"Delay": DELAY, "MaxAttempts": math.ceil(seconds / DELAY)}
    wait(self, WaiterConfig=quick, **arguments)


Waiter.wait = wait_quickly
