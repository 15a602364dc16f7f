/** Steps through the fields of one protobuf message. Numbers are exact up to 2^53. */
export class Fields {
  /**
   * @param {Uint8Array} bytes
   * @param {number} start
   * @param {number} end
   */
  constructor(bytes, start = 0, end = bytes.length) {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
    /** The number of the current field. */
    this.tag = 0;
    /** Its value, or its length if it holds bytes. */
    this.value = 0;
  }

  varint() {
    const { bytes, at } = this;
    // Most numbers take one byte or two, and need no floating point.
    if (at + 1 < this.end && (bytes[at] & bytes[at + 1]) < 128) {
      const short = bytes[at] < 128;
      this.at += short ? 1 : 2;
      return short ? bytes[at] : (bytes[at] & 127) | (bytes[at + 1] << 7);
    }
    let value = 0;
    for (let scale = 1; this.at < this.end; scale *= 128) {
      const byte = bytes[this.at++];
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw new Error("a number is cut short");
  }

  /** Moves to the next field, and returns whether there is one. */
  next() {
    if (this.at >= this.end) return false;
    const key = this.varint();
    this.tag = key >>> 3;
    this.value = this.varint();
    if ((key & 7) === 2) this.at += this.value;
    else if ((key & 7) !== 0) throw new Error("a field has an unknown type");
    if (this.at > this.end) throw new Error("a field is cut short");
    return true;
  }

  /** The current field as a message, or as packed numbers. */
  inner() {
    return new Fields(this.bytes, this.at - this.value, this.at);
  }

  content() {
    return this.bytes.subarray(this.at - this.value, this.at);
  }

  /** The remaining packed numbers. */
  *numbers() {
    while (this.at < this.end) yield this.varint();
  }

  /** The remaining fields' values, by field number. */
  values() {
    /** @type {Record<number, number | undefined>} */
    const values = {};
    while (this.next()) values[this.tag] = this.value;
    return values;
  }
}
