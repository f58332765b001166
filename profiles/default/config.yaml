cores: all
keep-going: true
rerun-incomplete: true
rerun-triggers: [mtime]  # a path covers all that decides its content
scheduler: greedy
show-failed-logs: true
