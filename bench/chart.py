"""Horizontal bars as SVG."""

from html import escape

WIDTH, LABELS, ROW, MARGIN = 720, 150, 20, 12
OURS, OTHERS = "#1f6feb", "#9aa4af"


def bars(groups: dict[str, dict[str, float]], unit: str, is_ours: set[str]) -> str:
    """Draws each group under its title, all to one scale."""
    scale = (WIDTH - LABELS - 80) / max(value for group in groups.values() for value in group.values())
    parts, y = [], MARGIN
    for title, group in groups.items():
        parts.append(f'<text x="{MARGIN}" y="{y + 14}" font-weight="bold">{escape(title)}</text>')
        for label, value in group.items():
            y += ROW
            colour, end = OURS if label in is_ours else OTHERS, LABELS + value * scale
            parts += [
                f'<text x="{LABELS - 8}" y="{y + 14}" text-anchor="end">{escape(label)}</text>',
                f'<rect x="{LABELS}" y="{y + 3}" width="{value * scale:.1f}" height="{ROW - 6}" fill="{colour}"/>',
                f'<text x="{end + 6:.1f}" y="{y + 14}">{value:.1f}{unit}</text>',
            ]
        y += ROW + MARGIN
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" font-family="sans-serif" font-size="13">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
