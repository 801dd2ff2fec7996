import os
import sys

print("modelbold: this Snakefile is of an earlier release; run `modelbold init --renew` in its folder.", file=sys.stderr, flush=True)
os._exit(1)
