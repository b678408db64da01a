"""The jobs that test UP-dROM's claims."""
