"""Enhance every talk in a directory, and list the jobs by rising confidence.

python examples/enhance_directory.py talks enhanced
"""

import sys

import compositor

input_directory, output_directory = sys.argv[1:]
try:
    batch = compositor.run_batch(input_directory, output_directory)
except compositor.EnhanceError as error:
    sys.exit(str(error))

for job in batch.jobs:
    details = f"{job.findings.enhanced_share:.0%} enhanced" if job.findings else job.message
    print(job.video[0].name, job.status, details)
if batch.failed:
    sys.exit(f"{len(batch.failed)} of {len(batch.jobs)} jobs failed")
