import sys

from uqdyn.cli import main

sys.exit(main())
