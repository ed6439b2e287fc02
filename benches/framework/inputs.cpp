// Shapes, random numbers and arrays.
#include <cmath>
#include <cstdlib>
#include <new>
#include <sstream>
#include <stdexcept>

#include "runner.hpp"

namespace bench {

Shape::Shape(const std::string &text) {
  std::istringstream stream(text);
  for (std::string word; stream >> word;) words.push_back(word);
}

const std::string &Shape::word(size_t index) const {
  if (index >= words.size()) throw std::invalid_argument("the shape has too few words");
  return words[index];
}

int Shape::operator[](size_t index) const {
  std::istringstream stream(word(index));
  int number = -1;
  if (!(stream >> number) || !stream.eof() || number < 0) throw std::invalid_argument(word(index) + " is not a size");
  return number;
}

std::string words(std::initializer_list<int> numbers) {
  std::string text;
  for (int number : numbers) text.append(text.empty() ? 0 : 1, ' ').append(std::to_string(number));
  return text;
}

// SplitMix64, which gives the same shapes for a seed with any standard library.
uint64_t Random::bits() {
  uint64_t mixed = state += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
  return mixed ^ mixed >> 31;
}

int Random::between(int lowest, int highest) { return lowest + int(bits() % uint64_t(highest - lowest + 1)); }

int Random::size(int lowest, int highest) {
  return int(lowest * std::pow((highest + 1.0) / lowest, std::ldexp(double(bits() >> 32), -32)));
}

int Random::among(std::initializer_list<int> choices) { return choices.begin()[bits() % choices.size()]; }

static std::vector<void *> arrays;

void *random_bytes(size_t count) {
  size_t lines = count / 64 + 1;
  auto *array = static_cast<uint64_t *>(std::aligned_alloc(64, lines * 64));
  if (!array) throw std::bad_alloc();
  arrays.push_back(array);
  Random random(arrays.size());
  for (size_t i = 0; i < lines * 8; i++) array[i] = random.bits();
  return array;
}

void free_arrays() {
  for (void *array : arrays) std::free(array);
  arrays.clear();
}

}  // namespace bench
