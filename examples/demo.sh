#!/usr/bin/env bash
# The whole path on a synthetic corpus. Run it as `make demo`.
set -euo pipefail
demo=runs/demo
text=$demo/text
out=$demo/auto
run() { printf '\n$ %s\n' "$*"; "$@"; }

rm -rf "$demo"
echo "This demo's corpus is synthetic: two invented languages. Its scores say nothing of real ones."
python examples/synthetic_corpus.py "$text"

run nmt-nas auto --src=xx --tgt=yy --max_minutes=2 --out_dir="$out" \
  --train_prefix="$text/train" --dev_prefix="$text/dev" --test_prefix="$text/test"
run nmt-nas translate --model_dir="$out/model" --input_file="$text/test.xx" --output_file="$text/out.yy"
for line in 1 2 3; do
  printf '\nsource:      %s\nreference:   %s\ntranslation: %s\n' "$(sed -n "${line}p" "$text/test.xx")" \
    "$(sed -n "${line}p" "$text/test.yy")" "$(sed -n "${line}p" "$text/out.yy")"
done

printf "\nNow paper 1's search: PPO proposes attention functions for the tutorial's model.\n"
run nmt-nas prepare --src=xx --tgt=yy --data_dir="$demo/words" \
  --train_prefix="$text/train" --dev_prefix="$text/dev" --test_prefix="$text/test"
run nmt-nas search --flagfile=examples/demo.flags --data_dir="$demo/words" --out_dir="$demo/study"
run nmt-nas report --study_dir="$demo/study"

cat <<'END'

That corpus was synthetic. For real data, in train.de and train.en:

  .venv/bin/nmt-nas auto --src=de --tgt=en --train_prefix=train --max_minutes=10 --out_dir=runs/mine
END
