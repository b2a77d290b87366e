# An install, an upgrade that pauses, and a fix, from the command line.

say "A small app, with a migration."
show belay install shop test/charts/shop -n prod --create-namespace

say "An upgrade with an image that does not exist. The migration runs, and then the run pauses."
code=0
show belay upgrade shop test/charts/shop -n prod --set web.image=lab/web:missing --grace 3s --max-attempts 2 || code=$?
[ "$code" = 3 ] || { echo "The upgrade should have paused with exit code 3, and gave $code." >&2; exit 1; }

say "Helm sees the pause, and is not locked out."
show helm history shop -n prod

say "The fix continues from the paused step, in the same revision."
show belay fix shop -n prod --set web.image=lab/sh:2 --reason typo

say "The migration ran $(wc -l <.demo/lab/prod.migrations | tr -d ' ') times: once for each revision."
cat <<'END'

To play on:    . .demo/env
               belay upgrade shop test/charts/shop -n prod --set 'web.script=echo boom; exit 1'
               belay console shop -n prod    # opens the page, with a button for each decision
From Git:      make demo STORY=git
To clean up:   make clean
END
