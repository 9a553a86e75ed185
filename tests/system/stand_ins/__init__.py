"""Stand-ins for the hosted vendors: real sandboxes behind each vendor's protocol.

`service` and `machines` are what they share. Tests start one through support/stand_in.py.
"""
