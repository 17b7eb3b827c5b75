"""What every other part rests on: errors, storage, Ray and processes. It knows no physics."""
