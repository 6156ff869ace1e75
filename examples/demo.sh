#!/usr/bin/env bash
# The whole path on a synthetic corpus. Run it as `make demo`.
set -euo pipefail
out=runs/demo
run() { printf '\n$ %s\n' "$*"; "$@"; }

rm -rf "$out"
echo "This demo's corpus is synthetic: two invented languages. Its scores say nothing of real ones."
python examples/synthetic_corpus.py "$out/text"

run nmt-nas prepare --src=xx --tgt=yy --data_dir="$out/data" \
  --train_prefix="$out/text/train" --dev_prefix="$out/text/dev" --test_prefix="$out/text/test"
run nmt-nas search --flagfile=examples/demo.flags --data_dir="$out/data" --out_dir="$out/study"
run nmt-nas report --study_dir="$out/study"
run nmt-nas train --from_study="$out/study" --out_dir="$out/model" --num_train_steps=800
run nmt-nas translate --model_dir="$out/model" --input_file="$out/text/test.xx" \
  --output_file="$out/test.yy"
for line in 1 2 3; do
  printf '\nsource:      %s\nreference:   %s\ntranslation: %s\n' "$(sed -n "${line}p" "$out/text/test.xx")" \
    "$(sed -n "${line}p" "$out/text/test.yy")" "$(sed -n "${line}p" "$out/test.yy")"
done
run nmt-nas evaluate --predictions_file="$out/test.yy" --reference_file="$out/text/test.yy"

cat <<'END'

That corpus was synthetic. For real data, in train.de, train.en, val.de and val.en:

  .venv/bin/nmt-nas prepare --src=de --tgt=en --train_prefix=train --dev_prefix=val \
    --subword_option=spm --vocab_size=auto --data_dir=runs/data
  .venv/bin/nmt-nas train --preset=stock --train_minutes=10 --data_dir=runs/data --out_dir=runs/model
END
