"""Checks the inner loop of every AArch64 tile in a library, and has llvm-mca estimate its speed. See docs/arm.md."""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

CORES = ["neoverse-n1", "neoverse-n2", "neoverse-v1", "neoverse-v2"]
NOT_ON_N1 = re.compile(r"sudot|usdot|bfdot|\w+mmla")
# What a tile cannot do without. Where the multiply and the add are apart, both count.
ARITHMETIC = re.compile(r"(\w+dot|\w+mmla|fmla|fmul|fadd|[su]mull2?|[su]mlal2?|[su]adalp)\s")
# The names of the tile functions, by what they serve. Those that give no width have two vectors.
TILES = {
    "product": re.compile(r"product::tile::tiles<(.*?), (\d+), (\d+)>"),
    "int4": re.compile(r"nibbles::tile::sweep<(.*?), (\d+), (\d+)>"),
    "int4 linear": re.compile(r"grouped::sweep<(.*?), (\d+)()>"),
    "int8 panel": re.compile(r"one_panel::sweep<(.*?), \d+, (\d+), (\d+)>"),
    "layer": re.compile(r"dense::run<(.*?), (\d+), (\d+)>"),
}
INSTRUCTION = re.compile(r"\s*([0-9a-f]+):\s+(.*?)\s*(<.*|//.*)?")
BRANCH = re.compile(r"(b|b\.\w+|cbn?z|tbn?z)\s.*?(0x[0-9a-f]+)")
ITERATIONS = 200
# What the largest tile of each family must reach on some core, unless it rearranges its operands on the same pipes.
LEAST_SHARE = 0.85
REARRANGES = re.compile(r"Mmla|ByteRows|HalfRows")


@dataclass
class Tile:
    family: str
    rows: int
    width: int
    loop: list[str]

    def arithmetic(self) -> list[str]:
        return [line for line in self.loop if ARITHMETIC.match(line)]

    def faults(self) -> list[str]:
        return [line for line in self.loop if re.match(r"blr?\s|.*\[sp\b", line)]


def output_of(*command: str, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def inner_loop(listing: list[str]) -> list[str]:
    """The loop with matrix multiplies, or else the one that is densest in arithmetic. Only tiles' loops prefetch."""
    code = {int(found[1], 16): found[2] for line in listing if (found := INSTRUCTION.fullmatch(line))}
    jumps = [(int(found[2], 16), end) for end, line in code.items() if (found := BRANCH.fullmatch(line))]
    loops = [[code[address] for address in range(start, end + 4, 4)] for start, end in jumps if start in code]

    def rank(loop: list[str]) -> tuple[bool, float]:
        return any("mmla" in line for line in loop), sum(bool(ARITHMETIC.match(line)) for line in loop) / len(loop)

    return max((loop for loop in loops if any(line.startswith("prfm") for line in loop)), key=rank)


def tiles_in(library: str) -> Iterator[Tile]:
    listing = output_of("llvm-objdump", "--disassemble", "--demangle", "--no-show-raw-insn", library)
    for function in listing.split("\n\n"):
        name, *lines = function.strip().splitlines() or [""]
        for use, pattern in TILES.items():
            # A tile's entry may only jump to the function that has the target features.
            if (found := pattern.search(name)) and any(ARITHMETIC.search(line) for line in lines):
                arguments = re.sub(r"\w+::|<[\w:]*Neon>", "", found[1])
                yield Tile(f"{use}: {arguments}", int(found[2]), int(found[3] or 2), inner_loop(lines))


def simulate(lines: list[str], core: str, figure: str) -> float:
    source = "top:\n" + "\n".join(line.replace(b[2], "top") if (b := BRANCH.fullmatch(line)) else line for line in lines)
    options = ["-mtriple=aarch64", f"-mcpu={core}", "-mattr=+i8mm,+bf16", f"-iterations={ITERATIONS}"]
    report = output_of("llvm-mca", *options, "-all-views=false", "-summary-view", text=source)
    return float(report.split(figure + ":")[1].split()[0])


def share_of_peak(tile: Tile, core: str) -> float | None:
    """The cycles that the pipes need for the arithmetic alone, over those of the whole loop."""
    if core == "neoverse-n1" and any(NOT_ON_N1.match(line) for line in tile.loop):
        return None
    least = simulate(tile.arithmetic(), core, "Block RThroughput")
    return least * ITERATIONS / simulate(tile.loop, core, "Total Cycles")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="built with -Csymbol-mangling-version=v0, which names each tile")
    parser.add_argument("--all", action="store_true", help="estimate every size, and not only each family's largest")
    parser.add_argument("--show", metavar="TEXT", help="print the loops of the rows that contain this")
    options = parser.parse_args()

    tiles = sorted(tiles_in(options.library), key=lambda tile: (tile.family, tile.rows * tile.width, tile.rows))
    largest = {tile.family: tile for tile in tiles}
    problems = [] if tiles else ["no tiles found"]
    print(f"| tile | rows x vectors | {' | '.join(CORES)} |\n|---|---|{'---|' * len(CORES)}")
    for tile in tiles:
        name = f"`{tile.family}` | {tile.rows} x {tile.width}"
        if faults := tile.faults():
            problems.append(f"{name}: {len(faults)} spills or calls, such as {faults[0]}")
        if options.all or tile is largest[tile.family]:
            shares = [share_of_peak(tile, core) for core in CORES]
            print(f"| {name} | {' | '.join('' if share is None else f'{share:.0%}' for share in shares)} |")
            best = round(max(share or 0 for share in shares), 2)
            if tile is largest[tile.family] and best < LEAST_SHARE and not REARRANGES.search(tile.family):
                problems.append(f"{name}: only {best:.0%} of the pipes' rate")
        if options.show and options.show in name:
            print(*tile.loop, sep="\n")
    print(*problems, f"{len(tiles)} tiles, {len(problems)} problems", sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
