"""What a report says of the files that a user's model reads."""

from models.functions.sources import Files
from models.validation.report import About


class Sources(Files):
    def record(self) -> About:
        combined, files = self.hashes()
        return About(hash=combined, files=files)
