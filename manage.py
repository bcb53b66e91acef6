#!/usr/bin/env python
from annotator.cli import main

if __name__ == "__main__":
    main()
