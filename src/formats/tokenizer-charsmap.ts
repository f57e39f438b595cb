const CONTROL = String.raw`[\p{Cc}\p{Zl}\p{Zp}\u00ad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff]`;
const MARK = String.raw`[\p{Grapheme_Extend}\p{Mc}\p{Emoji_Modifier}\u200d\u0e33\u0eb3]`;
// Only short clusters matter below, so this stands in for Intl.Segmenter, which is quadratic on Node 20.
const CLUSTER = new RegExp(String.raw`\r\n|${CONTROL}|.${MARK}+|[^ -~]`, 'gsu');
const MAX_CLUSTER_BYTES = 5;

/**
 * SentencePiece's `Precompiled` normaliser, which the JavaScript library approximates with NFKC.
 * The map is a byte count, a Darts double-array trie of that size, then the replacements as C strings.
 */
export function charsmapNormalizer(base64: string): (text: string) => string {
  const map = Buffer.from(base64, 'base64');
  if (map.length === 0) return (text) => text;
  const replacementsAt = 4 + map.readUInt32LE(0);
  const unitAt = (node: number): number => map.readUInt32LE(4 + 4 * node);
  const offsetOf = (unit: number): number => (unit >>> 10) << ((unit & 0x200) >>> 6);

  /** As in the Rust library, the shortest prefix with a rule replaces the whole of `text`. */
  function replacementOf(text: string): string | undefined {
    let node = offsetOf(unitAt(0));
    for (const byte of Buffer.from(text)) {
      const unit = unitAt(node ^ byte);
      if (byte === 0 || (unit & 0x800000ff) !== byte) return undefined;
      node ^= byte ^ offsetOf(unit);
      if (unit & 0x100) {
        const start = replacementsAt + (unitAt(node) & 0x7fffffff);
        return map.toString('utf8', start, map.indexOf(0, start));
      }
    }
    return undefined;
  }

  function normalizeCluster(cluster: string): string {
    const whole = Buffer.byteLength(cluster) <= MAX_CLUSTER_BYTES ? replacementOf(cluster) : undefined;
    return whole ?? Array.from(cluster, (character) => replacementOf(character) ?? character).join('');
  }

  // Printable ASCII is skipped, unless the map folds case.
  const clusters = replacementOf('A') === undefined ? CLUSTER : new RegExp(`${CLUSTER.source}|.`, CLUSTER.flags);
  return (text) => text.replace(clusters, normalizeCluster);
}
