"""Metronamica's project files: importing one, and writing a classic model back into a copy.

The layout was read from files of Metronamica 4.3. Classes are numbered from 0: vacant, functions, features.
"""
