#!/bin/sh
set -e
case $1 in
make) seq "$2" ;;
add) awk -v rest="$2" '$1 % 2 == rest { sum += $1 } END { printf "%.0f\n", sum }' Make.out ;;
check)
    total=$(($(cat Odd.out) + $(cat Even.out)))
    [ "$total" -eq $(($2 * ($2 + 1) / 2)) ] || { echo "The sums add up to $total, which is wrong." >&2; exit 1; }
    echo "The numbers from 1 to $2 add up to $total."
    ;;
esac
