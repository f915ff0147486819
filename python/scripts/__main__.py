"""`isobit audit` runs this folder, with its own path and then its arguments."""

import sys

from isobit_audit.command import main

sys.exit(main(sys.argv[1], sys.argv[2:]))
