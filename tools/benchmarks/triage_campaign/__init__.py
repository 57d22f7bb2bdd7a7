"""How often `triage report` is wrong about changes to real code, on a trunk that is already broken."""
