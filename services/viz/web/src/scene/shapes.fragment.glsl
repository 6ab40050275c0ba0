// Colours one pixel of an area, or of a line with round ends.

in vec4 v_color;
in vec3 v_place;
#ifndef FILL
in vec4 v_line;
#endif

uniform vec2 u_box;

void main() {
#ifdef EARTH
  float cover = float(v_place.z < 0.5);
#else
  float cover = float(all(lessThanEqual(abs(v_place.xy), 0.50001 * u_box)));
#endif
#ifndef FILL
  float away = length(vec2(v_line.x - clamp(v_line.x, 0.0, v_line.z), v_line.y));
  cover *= clamp(v_line.w + 0.5 - away, 0.0, 1.0);
#endif
  out_FragColor = v_color * cover;
}
