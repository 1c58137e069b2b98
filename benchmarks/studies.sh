#!/usr/bin/env bash
# The four studies at a size that 2 cores allow. It gives the tables of docs/studies.md.
# Usage: benchmarks/studies.sh DATA WORK
set -euo pipefail
data=$1 work=$2
gold=$data/labelled/cheer-first-person-train.jsonl.gz
dev=$data/labelled/model-dev.jsonl.gz
test=$data/labelled/cheer-first-person-dev.jsonl.gz
small=(--encoder google/bert_uncased_L-2_H-128_A-2 --batch-size 32 --max-length 48 --group-by-length -o "$work")
llm=HuggingFaceTB/SmolLM2-135M-Instruct

embodied extract "$data/blogs" -o "$work/blogs" >/dev/null
embodied label patterns "$work/blogs" >/dev/null
embodied experiment supervision --gold "$gold" --dev "$dev" --test "$test" --patterns "$work/blogs" \
  --llm "$data/labelled/model-train.jsonl.gz" --llm-positives 800 \
  --epochs 5 --learning-rate 3e-4 --weak-weight 1 --no-context "${small[@]}"

embodied experiment smoothing "$data"/emotion/{empathetic-dialogues,goemotions,emoint,isear} \
  --emolex "$data"/lexicons/NRC-emotion-*.txt --eec "$gold" "$dev" "$test" \
  --value 0.1 --value 0.2 --seeds 3 --test-rows 1000 --epochs 4 --min-steps 80 --learning-rate 1e-3 --dropout 0 \
  "${small[@]}"

embodied experiment baselines --train ge-bert "$data/emotion/goemotions" \
  --train studies/spanemo.py "$data/emotion/semeval2018-ec" --train studies/seq2emo.py "$data/emotion/goemotions" \
  --dev "$dev" --test "$data/labelled/model-test.jsonl.gz" --epochs 1 --learning-rate 1e-3 --dropout 0 "${small[@]}"

transformers serve "$llm" --dtype float32 --host 127.0.0.1 --port 8731 >"$work/server.log" 2>&1 &
trap 'kill $!' EXIT
until (: </dev/tcp/127.0.0.1/8731) 2>/dev/null; do sleep 1; done
embodied experiment prompting --model "$llm" --base-url http://127.0.0.1:8731/v1 --gold "$gold" --test "$test" \
  --seeds 1 --test-rows 40 -o "$work"
