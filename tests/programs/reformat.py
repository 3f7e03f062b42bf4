"""
Real work for Python: tokenizes, rewrites and compares files of its own library, so many times over. It then
writes its CPU seconds, and how often it left the CPU of its own accord meanwhile, to the file named next.
"""

import argparse
import ast
import difflib
import inspect
import io
import resource
import sys
import time
import tokenize

sources = [inspect.getsource(module) for module in (argparse, difflib, tokenize)]
switches = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
for _ in range(int(sys.argv[1])):
    for source in sources:
        list(tokenize.generate_tokens(io.StringIO(source).readline))
        rewritten = ast.unparse(ast.parse(source))
        list(difflib.unified_diff(source.split("\n"), rewritten.split("\n")))
with open(sys.argv[2], "w") as figures:
    print(time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - switches, file=figures)
