"""What is wrong or doubtful in a column. It is held back, since only a column that is used may stop a command."""

from dataclasses import dataclass

from ratiokit._core import InputError


@dataclass
class Notes:
    """Each message goes on from `where`, which names the column. The first of each sort is kept."""

    where: str
    fault: InputError | None = None
    warning: str | None = None

    def refuse(self, message: str, option: str | None = None) -> None:
        self.fault = self.fault or InputError(f"{self.where} {message}", option=option)

    def caution(self, message: str) -> None:
        self.warning = self.warning or f"{self.where} {message}"
