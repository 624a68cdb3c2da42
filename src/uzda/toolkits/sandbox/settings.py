"""The value of `- sandbox:`."""

from pydantic import Field

from uzda.contract.part import Count, Seconds
from uzda.toolkits.workspace.settings import Folder


class Settings(Folder):
    seconds: Seconds = Field(60, description="For one call.")
    memory_mb: Count = Field(1024, description="For all its processes together.")
    processes: Count = Field(128, description="At one time. Threads count too.")
    file_mb: Count = Field(256, description="For each file that it writes, and for all of /tmp.")
    output_kb: Count = Field(32, description="Of longer output, the start and the end are kept.")
