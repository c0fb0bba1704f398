#!/bin/sh
# Usage: keep-logs.sh FOLDER COMMAND...
# Runs tests and exits as they do. If they fail, their output and logs stay in a new folder below FOLDER.

logs=$(mktemp -d "$1/failed-tests-$(date +%Y%m%d-%H%M%S).XXXXXX") || exit
shift

# A pipeline has the status of its last command, so the tests' own goes through a file.
{
	SLUICE_TEST_LOGS=$logs "$@" 2>&1
	echo $? >"$logs/status"
} | tee "$logs/go-test.log"
status=$(cat "$logs/status") || status=1

if [ "$status" = 0 ]; then
	rm -r "$logs"
else
	echo "The output and the logs of the failed tests are in $logs" >&2
fi
exit "$status"
