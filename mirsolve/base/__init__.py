"""What any program needs: errors, arrays, the clock, files, child processes and the kernel compiler."""
