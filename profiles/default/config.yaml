cores: all
keep-going: true
rerun-incomplete: true
scheduler: greedy
show-failed-logs: true
