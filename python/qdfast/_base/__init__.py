"""What every other part uses: checks, threads, progress and signals."""
