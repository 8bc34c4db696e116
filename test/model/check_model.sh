#!/usr/bin/env bash
# Usage: check_model.sh VERIFIER MODEL EXPECTED SETTING=VALUE...
# EXPECTED is "sound", or a word from the assertion that must fail. A VALUE is a number or one of MODEL's macros.
set -euo pipefail

verifier=$PWD/$1 model=$2 expected=$3
shift 3
for setting; do
  value=${setting#*=}
  [[ $value == [0-9]* ]] || value=$(grep "^#define $value " "$model" | cut -d ' ' -f 3)
  export "${setting%%=*}=$value"
done

# A failure leaves its trail in the working directory. The model judges its own end states, hence -E.
cd "$TEST_UNDECLARED_OUTPUTS_DIR"
report=$("$verifier" -E -n -w22)
echo "$report"
if [[ $expected == sound ]]; then
  [[ $report == *"errors: 0"* && $report != *"not completed"* && $report != *"too small"* ]]
else
  grep -q "assertion violated .*$expected" <<<"$report"
fi
