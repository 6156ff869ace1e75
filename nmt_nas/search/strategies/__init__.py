"""What proposes architectures. `catalog.py` names them all."""
