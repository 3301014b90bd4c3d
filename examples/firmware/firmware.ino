// Sends a controller's counts as handfit's binary frame. Fill in readElectrode for your converter.

const uint8_t CHANNELS = 62;
const uint32_t PERIOD_MICROS = 1000000 / 60;

uint16_t readElectrode(uint8_t electrode) {
  return analogRead(electrode);
}

uint16_t checksum;  // CRC-16/CCITT-FALSE of the frame so far

void send(uint32_t value, uint8_t bytes) {
  for (; bytes > 0; bytes--, value >>= 8) {
    Serial.write((uint8_t)value);
    checksum ^= (uint16_t)(value & 0xFF) << 8;
    for (uint8_t bit = 0; bit < 8; bit++) {
      checksum = (checksum << 1) ^ (checksum & 0x8000 ? 0x1021 : 0);
    }
  }
}

void setup() {
  Serial.begin(115200);
}

void loop() {
  static uint8_t sequence = 0;
  static uint32_t last = 0;
  uint32_t now = micros();
  if (now - last < PERIOD_MICROS) return;
  last = now;

  checksum = 0xFFFF;
  send(0x5AA5, 2);
  send(CHANNELS, 1);
  send(sequence++, 1);
  send(now, 4);
  for (uint8_t electrode = 0; electrode < CHANNELS; electrode++) {
    send(readElectrode(electrode), 2);
  }
  send(checksum, 2);
}
