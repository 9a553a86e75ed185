import sys
from pathlib import Path

# pytest's importlib mode does not let a test import the modules beside it.
sys.path.append(str(Path(__file__).parent))
