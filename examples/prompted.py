"""A method that asks a language model, or any other function from a prompt to text, for the program.

    from prompted import Prompted
    nram_bench.run("sums.csv", method=Prompted(ask_my_model), seconds=60)

For the command line, subclass it in a file of your own and override `complete`.
"""

import re
from collections.abc import Callable, Generator

import numpy as np
from pydantic import BaseModel, Field

import nram_bench

_CODE_BLOCK = re.compile(r"```[^\n]*\n(.*?)```", re.DOTALL)


class Prompted(nram_bench.Method):
    """Ask for a program, and send each mistake back for a few rounds."""

    name = "prompted"
    uses_backend = False

    class Settings(BaseModel):
        shown: int = Field(default=10, ge=1)  # Examples in the prompt.
        rounds: int = Field(default=4, ge=1)  # Replies in one conversation.
        describe: bool = False  # Whether the prompt says what the task is, which ranks the run apart.
        dollars_per_call: float = Field(default=0.0, ge=0)

    def __init__(self, complete: Callable[[str], str] | None = None) -> None:
        self._complete = complete

    def complete(self, prompt: str) -> str:
        """Return the model's reply to a prompt."""
        if self._complete is None:
            raise nram_bench.InputError(
                "Give Prompted a function from a prompt to text, or override complete."
            )
        return self._complete(prompt)

    def attempt(
        self, problem: nram_bench.Problem, rng: np.random.RandomState
    ) -> Generator[str, nram_bench.Feedback, str]:
        settings = problem.settings
        conversation = problem.prompt(rng, settings.shown, description=settings.describe)
        for _ in range(settings.rounds):
            reply = self.complete(conversation)
            problem.log(candidates=1, dollars=settings.dollars_per_call)
            program = extract_code(reply)
            feedback = yield program
            conversation += f"\nYou wrote:\n{program}\n\n{describe_mistake(feedback)} Try again.\n"
        return "stuck"


def extract_code(reply: str) -> str:
    """Return the last fenced block of a reply, or all of a reply that has none."""
    blocks = _CODE_BLOCK.findall(reply)
    return blocks[-1] if blocks else reply


def describe_mistake(feedback: nram_bench.Feedback) -> str:
    """Say in a sentence what was wrong with a program."""
    if feedback.message:
        return f"It does not compile. {feedback.message}"
    if feedback.counterexample:
        arguments = ", ".join(map(repr, feedback.counterexample.inputs))
        results = ", ".join(map(repr, feedback.counterexample.outputs))
        return f"It is wrong: solve({arguments}) must return {results}."
    return "It is wrong on some examples, or takes too many steps."
