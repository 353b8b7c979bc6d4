import sys

from rfsep.cli import main

sys.exit(main())
